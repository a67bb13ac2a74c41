title: Researcher's Night, 30 fps
credit: Recorded and annotated by Andrej Fogelton and Wanda Benesova.
licence: The annotation is under GPL-3.0. The video has its own terms; ask its authors.
adapter: rn
adapter_options: {rate: 30}
raw_dir: RN
fps: 30
split: folders
published: {train: 17, valid: 17, test: 35}
