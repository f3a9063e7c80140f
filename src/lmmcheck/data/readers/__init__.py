"""One reader for each file format. `base` defines their interface, and `registry` lists them."""
