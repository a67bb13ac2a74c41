title: EyeBlink8
credit: Recorded and annotated by Tomas Drutarovsky and Andrej Fogelton.
licence: The annotation is under GPL-3.0. The video has its own terms; ask its authors.
adapter: eyeblink8
raw_dir: eyeblink8
fps: 30
split: test
published: {recordings: 8}
