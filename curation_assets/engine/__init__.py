"""The backbone: declaring stages, addressing their results, planning and building."""
