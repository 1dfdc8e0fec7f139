"""TDConvED (Chen et al., AAAI 2019)."""
