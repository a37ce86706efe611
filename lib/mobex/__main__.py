from mobex.workbook.cli import main

raise SystemExit(main())
