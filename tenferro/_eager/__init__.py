"""`EagerTensor`: operators and `backward()`. `tenferro` exports the public names."""
