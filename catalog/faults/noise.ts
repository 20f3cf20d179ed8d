// What healthy programs print as they start, in words that would otherwise suggest a fault.
export const NOISE = [
  // JAX tries every backend, and logs those that the machine lacks. Where one was required, it raises.
  /(?<!Error: )Unable to initialize backend '\w{1,20}':\s\w{1,20}: No visible GPU/g,
  // TensorFlow looks for CUDA whenever it is imported, as it is for loading data on a TPU.
  /Could not load dynamic library 'lib(cudart|cuda|nvinfer\w{0,10})\.so\S{0,20}(\sdlerror:\slib)?/g,
];

/** Whether a place in a line lies within such words. The rest of the line may still show a fault. */
export function isNoise(line: string, at: number): boolean {
  return NOISE.some((words) =>
    [...line.matchAll(words)].some(({ index, 0: { length } }) => index <= at && at < index + length),
  );
}
