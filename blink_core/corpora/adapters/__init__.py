"""One module per raw layout, with the names of `adapter_loading.Adapter`. None crops, windows or writes."""
