"""Reading inputs, the adaptation task, caches, batches and augmentation."""
