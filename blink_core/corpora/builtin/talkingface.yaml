title: TalkingFace
credit: Video by the FGnet project; blinks annotated by Andrej Fogelton and Wanda Benesova.
licence: The annotation is under GPL-3.0. The video has its own terms; ask its authors.
adapter: talkingface
raw_dir: TalkingFace
fps: 25
split: test
published: {recordings: 1, blinks: 61}
