"""cSSDA on Office-Home: twelve tasks, ResNet-34, 10,000 steps. Needs --data_dir."""

from hf_uda import Published, Recipe, run_recipe

RECIPE = Recipe(
    dataset="office_home",
    methods=["cssda"],
    settings={"model": "resnet34.tv_in1k", "mode": "finetune", "shots": 3},
    published={
        1: [
            Published(
                "S+T",
                "ResNet-34",
                [50.9, 69.8, 73.8, 56.3, 68.1, 70.0, 57.2, 48.3, 74.4, 66.2, 52.1, 78.6],
            ),
            Published(
                "CDAC+SLA",
                "ResNet-34",
                [61.4, 77.8, 79.2, 66.9, 76.2, 75.9, 66.3, 60.6, 80.5, 71.6, 65.6, 84.3],
            ),
            Published(
                "cSSDA",
                "ResNet-34",
                [63.1, 78.4, 80.2, 68.0, 77.0, 77.1, 67.3, 62.9, 81.2, 73.4, 66.2, 84.3],
            ),
        ],
        3: [
            Published(
                "S+T",
                "ResNet-34",
                [54.0, 73.1, 74.2, 57.6, 72.3, 68.3, 63.5, 53.8, 73.1, 67.8, 55.7, 80.8],
            ),
            Published(
                "CDAC+SLA",
                "ResNet-34",
                [65.6, 81.4, 81.1, 68.2, 82.1, 80.1, 67.7, 68.9, 82.6, 69.0, 69.7, 86.3],
            ),
            Published(
                "cSSDA",
                "ResNet-34",
                [67.9, 83.6, 82.2, 69.6, 83.0, 81.2, 70.8, 70.9, 83.3, 73.8, 70.5, 87.2],
            ),
        ],
    },
)

if __name__ == "__main__":
    raise SystemExit(run_recipe(RECIPE))
