from sage_mcp.main import main

main()
