"""Differential item functioning: whether persons of one profile answer an item alike in every group."""
