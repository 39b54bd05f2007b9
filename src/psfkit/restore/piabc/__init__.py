"""PIABC: Wiener filters with observed and interpolated PSFs, then a residual U-Net."""
