title: MRL Eye Dataset
credit: Recorded and annotated by Radovan Fusek, Media Research Lab.
licence: It states no licence, so nothing grants the right to redistribute it.
adapter: mrl
raw_dir: MRL-Eye
split: hash
split_groups:
  train: [s0002, s0004, s0005, s0006, s0007, s0010, s0012, s0013, s0014, s0017, s0018, s0020,
          s0021, s0022, s0025, s0027, s0028, s0029, s0030, s0031, s0032, s0034, s0035, s0037]
  valid: [s0003, s0009, s0011, s0015, s0016, s0024, s0036]
  test: [s0001, s0008, s0019, s0023, s0026, s0033]
published: {recordings: 37, images: 84898}
