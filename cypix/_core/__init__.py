"""What every measure shares: images, grey levels, regions, tiles, threads and the two drivers."""
