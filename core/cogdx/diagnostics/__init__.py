"""Questions put to a model: is its Q-matrix right, which rule and link suit each item, and are the items fair?"""
