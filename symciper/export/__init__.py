"""Exports of a fitted model: text, HTML, LaTeX, source code, spreadsheet formulas and pictures."""
