skills:
  moody: {config: {said: done}}
