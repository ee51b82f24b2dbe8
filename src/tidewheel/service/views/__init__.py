"""What the pages draw, in the shape they draw it. The command line and the API need none of it."""
