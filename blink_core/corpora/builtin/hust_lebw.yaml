title: HUST-LEBW
credit: Collected and annotated by Guilei Hu, Yang Xiao and colleagues.
licence: Its terms forbid redistribution.
adapter: hust_lebw
raw_dir: HUST-LEBW
fps: 30
split: folders
published: {recordings: 673, test: 225}
