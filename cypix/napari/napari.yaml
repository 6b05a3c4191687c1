name: cypix
display_name: cypix
categories: [Segmentation, Measurement]
contributions:
  commands:
    - id: cypix.segmentation
      title: Segment an image from painted strokes
      python_name: cypix.napari.segmentation:SegmentationWidget
    - id: cypix.maps
      title: Add texture maps as layers
      python_name: cypix.napari.maps:MapsWidget
    - id: cypix.textures
      title: Open a picture of three textures, with strokes
      python_name: cypix.napari.samples:textures
  widgets:
    - command: cypix.segmentation
      display_name: Paint and segment
    - command: cypix.maps
      display_name: Texture maps
  sample_data:
    - command: cypix.textures
      key: textures
      display_name: Brick, grass and gravel
