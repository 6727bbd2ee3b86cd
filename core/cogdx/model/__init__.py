"""What a model is: the data, rules, links, designs, population structures and the calibration."""
