"""Readers of the files that N-body codes and halo finders write, a module per format."""
