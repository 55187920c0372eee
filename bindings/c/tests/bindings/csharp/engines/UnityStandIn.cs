using System;
using System.Collections.Generic;

// The little of Unity that the samples and the guides use.
namespace UnityEngine
{
    public class MonoBehaviour
    {
        public bool enabled { get; set; } = true;
    }

    [AttributeUsage(AttributeTargets.Class)]
    public sealed class DisallowMultipleComponentAttribute : Attribute { }

    [AttributeUsage(AttributeTargets.Field)]
    public sealed class TooltipAttribute : Attribute
    {
        public TooltipAttribute(string text) => Text = text;

        public string Text { get; }
    }

    public static class Time
    {
        public static float realtimeSinceStartup => Environment.TickCount / 1000f;
    }

    public static class Debug
    {
        public static List<string> Errors { get; } = new List<string>();

        public static void Log(object line) => Console.WriteLine(line);

        public static void LogWarning(object line) => Console.Error.WriteLine(line);

        public static void LogError(object line) => Errors.Add(line.ToString());
    }
}
