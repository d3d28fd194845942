"""The interactive explorer: one scene, shown as a page or as a notebook widget."""
