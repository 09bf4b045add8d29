"""From files and frames to stored rows and their item dictionary."""
