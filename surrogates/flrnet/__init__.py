"""FLRNet: attention from point readings to a latent code, and a decoder from there to the field."""
