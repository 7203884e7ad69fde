"""`qa export`: a model as a folder that answers under onnxruntime, without torch or this package."""
