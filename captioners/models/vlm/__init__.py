"""SmolVLM2's language model as a captioner, on the tokens that its vision tower has cached."""
