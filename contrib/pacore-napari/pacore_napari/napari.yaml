name: pacore-napari
display_name: pacore
contributions:
  commands:
    - id: pacore-napari.read
      title: Open with pacore
      python_name: pacore_napari.window:reader
    - id: pacore-napari.panel
      title: pacore
      python_name: pacore_napari.window:panel
  readers:
    # Any plugin may add a format, so only pacore can tell which files it reads.
    - command: pacore-napari.read
      filename_patterns: ["*"]
      accepts_directories: true
  widgets:
    - command: pacore-napari.panel
      display_name: Look, mark, teach, tune
