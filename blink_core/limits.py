"""Input that exceeds these limits is rejected before it is loaded. All are far above the published corpora."""

ANNOTATION_BYTES = 256 * 2**20
TABLE_BYTES = 128 * 2**20  # of a CSV file, or of a workbook's unpacked parts
TABLE_ROWS = 2**20
TABLE_CELLS = 8_000_000
XML_BYTES = 64 * 2**20
XML_TAGS = 2_000_000
LABEL_STUDIO_BYTES = 16 * 2**20
CONFIG_BYTES = 2**20
FRAME_NUMBER = 2_000_000
FRAME_SIDE = 8192
CROP_SIDE = 4096
COORDINATE = 1_000_000
BLINK_ID = 2**31 - 1
PEOPLE = 256
WINDOW_FRAMES = 1000
IMAGE_SIZE = 256
INVALID_RECORDS = 10_000
HUB_FILE_BYTES = 500 * 10**9
