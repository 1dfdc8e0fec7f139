"""Caption scores, equal to the COCO toolkit's."""
