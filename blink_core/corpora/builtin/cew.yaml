title: Closed Eyes in the Wild
credit: Collected and annotated by Fengyi Song, Xiaoyang Tan, Xue Liu and Songcan Chen.
licence: Its terms forbid redistribution.
adapter: cew
raw_dir: CEW
split: hash
published: {images: 2423}
