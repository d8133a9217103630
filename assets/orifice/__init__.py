"""The bundled orifice model: `model.h5`, `test.h5`, and the recipe that rebuilds them."""
