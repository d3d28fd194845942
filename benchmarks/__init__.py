"""Speed and memory, as ratios to peers in one run. Every peer's answer is checked against ours."""
