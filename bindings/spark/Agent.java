package org.dagpool.spark;

/** The JVM adds an agent's jar to the class path, and that is all that this one is for. */
public final class Agent {
  private Agent() {}

  public static void premain(String options) {}
}
