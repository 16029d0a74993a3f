"""Users' tables, checked and turned into blocks of rows."""
