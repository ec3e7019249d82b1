name: fewest
