"""TSA-ED (Wu et al., CVPR 2018)."""
