"""The figures and tables of Abdalla and Rontani (arXiv:2607.17858), computed again."""
