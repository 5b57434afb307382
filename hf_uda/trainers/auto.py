from hf_uda.trainers.skar import SKARConfig as AutoConfig, SKARTrainer as AutoTrainer
