"""`python -m psfkit`, which is also how launchers of several processes start it."""

from psfkit.app.cli import main

main()
