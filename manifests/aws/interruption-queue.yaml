# Create one stack for each cluster, in the cluster's region: a scaler deletes
# every message that it reads, so two clusters cannot share a queue.
#
#   aws cloudformation deploy --stack-name spillway-interruptions --template-file interruption-queue.yaml
AWSTemplateFormatVersion: "2010-09-09"
Description: An SQS queue that tells Spillway which instances AWS is about to take away.

Resources:
  Queue:
    Type: AWS::SQS::Queue
    Properties:
      # A lifecycle hook holds its instance for an hour by default, so a scaler
      # that was down for less than that can still drain it.
      MessageRetentionPeriod: 3600
      SqsManagedSseEnabled: true

  # A message makes Spillway drain a node, so only these rules may send one.
  QueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues:
        - Ref: Queue
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: events.amazonaws.com
            Action: sqs:SendMessage
            Resource:
              Fn::GetAtt: [Queue, Arn]
            Condition:
              ArnEquals:
                aws:SourceArn:
                  - Fn::GetAtt: [SpotWarning, Arn]
                  - Fn::GetAtt: [RebalanceRecommendation, Arn]
                  - Fn::GetAtt: [TerminationHook, Arn]

  SpotWarning:
    Type: AWS::Events::Rule
    Properties:
      State: ENABLED
      EventPattern:
        source: [aws.ec2]
        detail-type: [EC2 Spot Instance Interruption Warning]
      Targets:
        - Id: queue
          Arn:
            Fn::GetAtt: [Queue, Arn]

  RebalanceRecommendation:
    Type: AWS::Events::Rule
    Properties:
      State: ENABLED
      EventPattern:
        source: [aws.ec2]
        detail-type: [EC2 Instance Rebalance Recommendation]
      Targets:
        - Id: queue
          Arn:
            Fn::GetAtt: [Queue, Arn]

  TerminationHook:
    Type: AWS::Events::Rule
    Properties:
      State: ENABLED
      EventPattern:
        source: [aws.autoscaling]
        detail-type: [EC2 Instance-terminate Lifecycle Action]
      Targets:
        - Id: queue
          Arn:
            Fn::GetAtt: [Queue, Arn]

Outputs:
  QueueURL:
    Description: The value of the scaler's --interruption-queue.
    Value:
      Ref: Queue
  QueueARN:
    Description: The resource on which the scaler needs sqs:ReceiveMessage and sqs:DeleteMessage.
    Value:
      Fn::GetAtt: [Queue, Arn]
