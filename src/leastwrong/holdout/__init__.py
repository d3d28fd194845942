"""How a fit does on rows that it has not seen, and the choices that are made by that."""
