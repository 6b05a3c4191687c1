"""The families that the IBSI standardised for radiomics, apart from co-occurrence."""
