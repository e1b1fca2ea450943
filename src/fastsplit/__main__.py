from fastsplit.cli import main

raise SystemExit(main())
