"""`python -m pacore`"""

from pacore.cli.app import main

if __name__ == "__main__":
    main()
