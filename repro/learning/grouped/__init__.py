"""Learning a grouped mixture: components share a network, and each item group has a latent state.

The shared network is the continuous mixture of Correia, Gala, Quaeghebeur, de Campos and Peharz
(AAAI 2023). docs/grouped.md defines the model.
"""
