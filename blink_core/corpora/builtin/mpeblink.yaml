title: MPEblink 2.0
credit: Collected and annotated by Wenzheng Zeng, Yang Xiao and colleagues.
licence: It is cut from films, whose rights lie with their owners.
adapter: films
adapter_options: {key_prefix: ""}
raw_dir: mpeblink2.0
fps: 25
split: folders
published: {train: 540, valid: 169, test: 212, blinks: 17711}
