load_from:
  - python_module:
      module_name: blink_assets.definitions
      location_name: blink
