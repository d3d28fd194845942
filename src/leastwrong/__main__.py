from leastwrong.cli import main

main()
