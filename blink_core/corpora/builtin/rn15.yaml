title: Researcher's Night, 15 fps
credit: Recorded and annotated by Andrej Fogelton and Wanda Benesova.
licence: The annotation is under GPL-3.0. The video has its own terms; ask its authors.
adapter: rn
adapter_options: {rate: 15}
raw_dir: RN
fps: 15
split: folders
published: {train: 10, valid: 9, test: 19}
