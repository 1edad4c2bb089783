from helpers.commands.main import main

raise SystemExit(main())
