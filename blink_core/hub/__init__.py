"""Publishing corpus files on the Hugging Face Hub, and fetching them."""
