"""The top-down miner of Wang, He, Cheung and Chin, "Mining Confident Rules Without Support
Requirement". Section numbers in this package refer to that paper."""
