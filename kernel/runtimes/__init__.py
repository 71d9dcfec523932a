"""The agents that do the work and the models that answer questions, behind one contract."""
