"""The few environment variables that are kept."""

# By full name, never by prefix: the environment holds secrets.
GPU_SETTINGS = (
    "GPU_MAX_HW_QUEUES",
    "GPU_FORCE_BLIT_COPY_SIZE",
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "HIP_LAUNCH_BLOCKING",
    "HIP_FORCE_DEV_KERNARG",
    "AMD_SERIALIZE_KERNEL",
    "AMD_SERIALIZE_COPY",
    "AMD_DIRECT_DISPATCH",
    "HSA_ENABLE_SDMA",
    "HSA_CU_MASK",
    "HSA_XNACK",
    "ROC_GLOBAL_CU_MASK",
    "ROC_P2P_SDMA_SIZE",
    "DEBUG_HIP_DYNAMIC_QUEUES",
    "DEBUG_HIP_FORCE_GRAPH_QUEUES",
    "CUDA_DEVICE_MAX_CONNECTIONS",
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_VISIBLE_DEVICES",
    "CUDA_MODULE_LOADING",
)
RANK_AND_SIZE = {
    "RANK": "WORLD_SIZE",
    "OMPI_COMM_WORLD_RANK": "OMPI_COMM_WORLD_SIZE",
    "PMI_RANK": "PMI_SIZE",
    "MV2_COMM_WORLD_RANK": "MV2_COMM_WORLD_SIZE",
    "SLURM_PROCID": "SLURM_NTASKS",
}
"""As each launcher names them, the most specific launcher first."""
KEPT_VARIABLES = frozenset((*GPU_SETTINGS, *RANK_AND_SIZE, *RANK_AND_SIZE.values()))
