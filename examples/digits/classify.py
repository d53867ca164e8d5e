"""Classifies handwritten digits with a small CNN that TVM compiled.

`model/` is TVM's generated output. The images are scikit-learn's copy of the UCI "Optical
Recognition of Handwritten Digits" data, by E. Alpaydin and C. Kaynak.
"""

from pathlib import Path

import numpy as np

import pyloader

here = Path(__file__).parent
model = pyloader.load(here / "model")
test_set = np.load(here / "test_set.npz")
images, labels = test_set["images"], test_set["labels"]

guesses = np.array([model.run({"image": image[None]})[0].argmax() for image in images])

for row in range(8):
    shades = [(image[row, :, 0] / images.max() * 4).round().astype(int) for image in images[:5]]
    print("   ".join("".join(" .+#@"[shade] * 2 for shade in line) for line in shades))
print("   ".join(f"I see a {guess}".center(16) for guess in guesses[:5]))
print(f"\n{(guesses == labels).sum()} of {len(labels)} digits are right")
